"""Small jobs that misbehave."""

from boxwright.pipelines import runners


def run_step(step, runner):
    """Run `step` on the elements 0 and 1."""

    def construct(pipeline):
        import apache_beam as beam

        pipeline | beam.Create([0, 1]) | beam.Map(step)

    runners.check(runner, [])
    runners.run(construct, runner)


def raising(error):
    def step(element):
        raise error

    return step

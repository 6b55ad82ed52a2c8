"""The whole job. It stages the files of a build, and the process that started it then publishes them."""

import apache_beam as beam
import msgspec

from boxwright import storage
from boxwright.pipelines.publishing.destination import Published
from boxwright.pipelines.publishing.publish import StagedBuild
from boxwright.pipelines.transforms.read import ReadAnnotations
from boxwright.pipelines.transforms.validate import ValidateImages
from boxwright.pipelines.transforms.write import StageRecords
from boxwright.schemas.config import Config


def construct(pipeline: beam.Pipeline, config: Config, published: Published, result_path: str) -> None:
    """Adds the stages. The `StagedBuild` comes back through a file, because every runner can write one."""
    _ = (
        pipeline
        | ReadAnnotations(config)
        | ValidateImages(config)
        | StageRecords(config, published, locked=True)
        | "HandOver" >> beam.Map(_hand_over, path=result_path)
    )


def _hand_over(staged: StagedBuild, path: str) -> None:
    storage.write(path, msgspec.msgpack.encode(staged), durable=False)

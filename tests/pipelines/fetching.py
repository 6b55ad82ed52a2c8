from boxwright.pipelines.context import RunContext


def replace_fetch(monkeypatch, module, fetch):
    """Makes one module get its images from `fetch`."""
    context = RunContext()
    context.fetch_image = fetch
    monkeypatch.setattr(module, "find_context", lambda output: context)

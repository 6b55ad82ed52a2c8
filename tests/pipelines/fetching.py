import copy

from boxwright.pipelines.context import find_context


def replace_fetch(monkeypatch, module, fetch):
    """Makes one module get its images from `fetch`."""

    def with_other_fetch(output):
        context = copy.copy(find_context(output))
        context.fetch_image = fetch
        return context

    monkeypatch.setattr(module, "find_context", with_other_fetch)

from collections.abc import Callable

version: str

def commands() -> bytes: ...
def run(
    command: str, flags: dict[str, list[bytes]], on_progress: Callable[[str, float], object] | None
) -> bytes: ...

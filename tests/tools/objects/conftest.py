import pytest


@pytest.fixture
def folders(save, tmp_path):
    """folders("crops", {"bolt": [picture, ...]}) writes a folder for each name, and gives the top one."""

    def write(top, pictures):
        for name, frames in pictures.items():
            save(tmp_path / top / name, frames)
        return tmp_path / top

    return write

"""Many files in one upload, so that a form's few fields can carry a folder of any size."""

from pathlib import Path
from typing import Annotated

from fastapi import UploadFile
from pydantic import BaseModel, Field, NonNegativeInt

from demur.errors import InputError
from demur.server.uploads import own_name

MAX_FILES, MAX_DEPTH = 50_000, 20
BLOCK_BYTES = 2**20


class Bundle(BaseModel):
    about: UploadFile = Field(description="JSON, with `files`: each one's `name` and `size`.")
    contents: UploadFile = Field(description="The bytes of those files, one after another.")


class Packed(BaseModel):
    name: Annotated[str, Field(max_length=4000)]
    size: NonNegativeInt


class About(BaseModel):
    files: Annotated[list[Packed], Field(max_length=MAX_FILES)]


def unpack(files: list[Packed], contents: UploadFile, folder: Path) -> dict[str, Path]:
    """Each file's path by the name it came with. Whatever that name is, it lies in `folder`."""
    if sum(file.size for file in files) != contents.size:
        raise InputError("the files' sizes do not add up to the contents that were sent")
    folder.mkdir(parents=True)
    paths = {}
    for file in files:
        parts = file.name.split("/")
        if len(parts) > MAX_DEPTH:
            raise InputError(f"{file.name} lies more than {MAX_DEPTH} folders deep")
        path = paths[file.name] = folder.joinpath(*map(own_name, parts))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            target = path.open("xb")
        except (FileExistsError, NotADirectoryError) as error:
            raise InputError(f"two files are named {file.name}; add them one by one") from error
        with target:
            for done in range(0, file.size, BLOCK_BYTES):
                target.write(contents.file.read(min(BLOCK_BYTES, file.size - done)))
    return paths

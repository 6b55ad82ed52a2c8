# The whole public Python interface. __init__.py reads this file, and so do editors.
from . import storage as storage
from .annotations.parser import Parser as Parser
from .builder.config.load import load_config as load_config
from .builder.job import build as build
from .dataset.item import Item as Item
from .dataset.loader import Loader as Loader
from .dataset.manifest import Manifest as Manifest
from .dataset.reader import Dataset as Dataset, open as open
from .dataset.tf_data import lance_signature as lance_signature, tf_dataset as tf_dataset
from .dataset.torch_data import TorchDataset as TorchDataset
from .imaging.masks import mask_from_bitmap as mask_from_bitmap, mask_to_bitmap as mask_to_bitmap
from .pipelines.transforms.read import ReadAnnotations as ReadAnnotations
from .pipelines.transforms.validate import ValidateImages as ValidateImages
from .pipelines.transforms.write import WriteRecords as WriteRecords
from .records.folder import FormatFolder as FormatFolder
from .records.format import (
    RecordFormat as RecordFormat,
    Shard as Shard,
    ShardReader as ShardReader,
    WrittenShard as WrittenShard,
)
from .schemas.config import Source as Source
from .schemas.errors import (
    BoxwrightError as BoxwrightError,
    ConfigError as ConfigError,
    DataError as DataError,
    RunnerError as RunnerError,
    StorageError as StorageError,
)
from .schemas.findings import Action as Action, Code as Code, Fault as Fault, Finding as Finding
from .schemas.fragments import (
    ClassIds as ClassIds,
    Fragment as Fragment,
    HasShapes as HasShapes,
    Membership as Membership,
    MoreBoxes as MoreBoxes,
    Note as Note,
    StrayFault as StrayFault,
)
from .schemas.objects import (
    AnnotatedImage as AnnotatedImage,
    Annotation as Annotation,
    Box as Box,
    CheckedBox as CheckedBox,
    CheckedImage as CheckedImage,
    Record as Record,
)
from .schemas.shapes import Keypoints as Keypoints, Mask as Mask, Skeleton as Skeleton

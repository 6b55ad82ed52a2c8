"""What can be wrong with data, what may be done about it, and the record of each case."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from boxwright.schemas.remedies import for_source


class Action(StrEnum):
    """What was done about a fault, from the most to the least severe."""

    FAIL = "fail"
    REJECT = "reject"
    SKIP = "skip"
    DROP_BOX = "drop_box"
    SWAP = "swap"
    CLIP = "clip"
    ENCLOSE = "enclose"
    RESCALE = "rescale"
    TRUST_IMAGE = "trust_image"
    NEGATIVE = "negative"
    FIX = "fix"
    NOTE = "note"

    @property
    def severity(self) -> int:
        """0 for the most severe."""
        return list(Action).index(self)


class Code(StrEnum):
    ANNOTATION_UNREADABLE = "annotation-unreadable"
    IMAGE_MISSING = "image-missing"
    IMAGE_AMBIGUOUS = "image-ambiguous"
    IMAGE_CORRUPT = "image-corrupt"
    IMAGE_TOO_LARGE = "image-too-large"
    IMAGE_UNANNOTATED = "image-unannotated"
    IMAGE_EMPTIED = "image-emptied"
    IMAGE_UNLISTED = "image-unlisted"
    IMAGE_REENCODED = "image-reencoded"
    IMAGE_ROTATED = "image-rotated"
    IMAGE_DUPLICATE = "image-duplicate"
    SPLIT_LEAK = "split-leak"
    SIZE_UNKNOWN = "size-unknown"
    SIZE_MISMATCH = "size-mismatch"
    BOX_UNREADABLE = "box-unreadable"
    BOX_INVERTED = "box-inverted"
    BOX_OUTSIDE = "box-outside"
    BOX_ROTATED = "box-rotated"
    BOX_CLIPPED = "box-clipped"
    BOX_EMPTY = "box-empty"
    BOX_DUPLICATE = "box-duplicate"
    BOXES_ALL_DROPPED = "boxes-all-dropped"
    LABEL_UNKNOWN = "label-unknown"
    LABEL_SIMILAR = "label-similar"
    ANNOTATION_UNUSED = "annotation-unused"
    ANNOTATION_CONFLICT = "annotation-conflict"
    SPLIT_UNLABELLED = "split-unlabelled"
    IMAGE_UNSUPPORTED = "image-unsupported"
    IMAGE_STRETCHED = "image-stretched"
    IMAGE_FLAT = "image-flat"
    MASK_MISSING = "mask-missing"
    MASK_UNREADABLE = "mask-unreadable"
    MASK_EMPTY = "mask-empty"
    MASK_MISPLACED = "mask-misplaced"
    KEYPOINTS_UNREADABLE = "keypoints-unreadable"
    KEYPOINT_OUTSIDE = "keypoint-outside"
    KEYPOINTS_DIFFER = "keypoints-differ"
    ATTRIBUTE_MIXED = "attribute-mixed"
    SPLIT_LEAK_SIMILAR = "split-leak-similar"
    BOX_SMALL = "box-small"
    BOX_FITS_NO_TILE = "box-fits-no-tile"


class Rule(NamedTuple):
    default: Action
    alternatives: tuple[Action, ...]  # Beside `reject` and `fail`, which are open to every code.
    harm: str  # What the fault would do to training.
    remedy: str
    has_image: bool = True  # If not, the fault lies between sources, and there is no image to reject.

    @property
    def allowed(self) -> tuple[Action, ...]:
        return tuple(dict.fromkeys((self.default, *self.alternatives, *[Action.REJECT] * self.has_image, Action.FAIL)))


RULES: Mapping[Code, Rule] = {
    Code.ANNOTATION_UNREADABLE: Rule(
        Action.REJECT,
        (),
        "Objects that cannot be read would be learnt as background.",
        "Correct the entry, or export the annotations again.",
    ),
    Code.ANNOTATION_UNUSED: Rule(
        Action.NOTE,
        (),
        "Their objects, or their splits, are missing from the dataset.",
        "To use such labels too, write a config with `boxwright init`, and add them as a source.",
    ),
    Code.ANNOTATION_CONFLICT: Rule(
        Action.REJECT,
        (Action.NOTE,),
        "With the boxes of both, an object would count twice, or under two classes.",
        "Remove one of them, or keep the boxes of both with --set validation.policy.annotation-conflict=note",
    ),
    Code.IMAGE_MISSING: Rule(
        Action.REJECT,
        (),
        "Without pixels there is nothing to train on.",
        "Add the file to the images folder, or correct its name in the annotation.",
    ),
    Code.IMAGE_AMBIGUOUS: Rule(
        Action.REJECT,
        (),
        "A guess could put the boxes on the wrong picture.",
        "Give each image a name or path of its own in the annotations.",
    ),
    Code.IMAGE_CORRUPT: Rule(
        Action.REJECT,
        (),
        "The trainer would crash on it, or learn from grey pixels.",
        "Replace the file with an intact copy.",
    ),
    Code.IMAGE_UNSUPPORTED: Rule(
        Action.REJECT,
        (),
        "The picture may be sound, but without its pixels there is nothing to train on.",
        "Convert it to an 8-bit JPEG or a PNG.",
    ),
    Code.IMAGE_TOO_LARGE: Rule(
        Action.REJECT,
        (),
        "Decoding it could exhaust a trainer's memory.",
        "Shrink the image, or cut it into several files.",
    ),
    Code.IMAGE_UNANNOTATED: Rule(
        Action.NOTE,
        (Action.NEGATIVE,),
        "They are either still to be labelled, or backgrounds that training could use.",
        "Label them, or keep them as backgrounds with --set validation.policy.image-unannotated=negative",
    ),
    Code.IMAGE_EMPTIED: Rule(
        Action.SKIP,
        (Action.NEGATIVE,),
        "It shows only objects that were left out on purpose.",
        "To keep it as a background, use --set validation.policy.image-emptied=negative",
    ),
    Code.IMAGE_UNLISTED: Rule(
        Action.SKIP,
        (Action.NOTE,),
        "The dataset's authors put it in no split.",
        "Add it to a list, or keep it with no declared split: --set validation.policy.image-unlisted=note",
    ),
    Code.SPLIT_UNLABELLED: Rule(
        Action.SKIP,
        (Action.NEGATIVE,),
        "As backgrounds, unlabelled pictures would punish the model for every object that it finds.",
        "Add its labels or, if it shows no objects, use --set validation.policy.split-unlabelled=negative",
    ),
    Code.IMAGE_REENCODED: Rule(
        Action.FIX,
        (),
        "Trainers' decoders refuse or misread the original encoding.",
        "To have the bytes copied unchanged, supply an 8-bit JPEG or PNG.",
    ),
    Code.IMAGE_STRETCHED: Rule(
        Action.FIX,
        (),
        "Each such picture has a scale of its own, so the same value can be dark in one and bright in another.",
        "To give them all one scale, name the values for black and white, as in --set 'images.range=[0,4095]'",
    ),
    Code.IMAGE_FLAT: Rule(
        Action.NOTE,
        (),
        "Its objects could not be seen, and the model would learn boxes on a blank picture.",
        "Widen the range, or give each picture a scale of its own with --set images.range=auto",
    ),
    Code.IMAGE_ROTATED: Rule(
        Action.FIX,
        (),
        "Some decoders apply the EXIF tag and others do not, which moves the picture under its boxes.",
        "If the boxes look misplaced in the report, use --set images.exif=stored or --set images.exif=upright",
    ),
    Code.IMAGE_DUPLICATE: Rule(
        Action.NOTE,
        (Action.SKIP,),
        "Copies weigh more in training, and their boxes may disagree.",
        "To keep one copy, use --set validation.policy.image-duplicate=skip",
    ),
    Code.SPLIT_LEAK: Rule(
        Action.NOTE,
        (Action.SKIP,),
        "Evaluating on a picture that was trained on makes the scores too good.",
        "To leave out the training copy, use --set validation.policy.split-leak=skip",
    ),
    Code.SPLIT_LEAK_SIMILAR: Rule(
        Action.NOTE,
        (Action.SKIP,),
        "Evaluating on a near-copy of a picture that was trained on makes the scores too good.",
        "To leave out the training copies, use --set validation.policy.split-leak-similar=skip",
    ),
    Code.SIZE_UNKNOWN: Rule(
        Action.FIX,
        (),
        "Nothing confirms that the boxes were drawn on a picture of this size.",
        "Write the image's size into the annotation to have it checked.",
    ),
    Code.SIZE_MISMATCH: Rule(
        Action.REJECT,
        (Action.TRUST_IMAGE, Action.RESCALE),
        "The boxes may have been drawn on a resized copy, and would miss their objects.",
        "Use --set validation.policy.size-mismatch=rescale if the image was resized after labelling, "
        "or --set validation.policy.size-mismatch=trust_image if only the declared size is wrong.",
    ),
    Code.BOX_UNREADABLE: Rule(
        Action.REJECT,
        (Action.DROP_BOX,),
        "An object without its box would be learnt as background.",
        "Correct the box, or drop it with --set validation.policy.box-unreadable=drop_box",
    ),
    Code.BOX_INVERTED: Rule(
        Action.REJECT,
        (Action.SWAP, Action.DROP_BOX),
        "A negative width or height turns the loss into NaN.",
        "If it was only drawn backwards, use --set validation.policy.box-inverted=swap",
    ),
    Code.BOX_OUTSIDE: Rule(
        Action.REJECT,
        (Action.CLIP, Action.DROP_BOX),
        "The box probably belongs to another picture, or is in other units.",
        "Correct the box, or use --set validation.policy.box-outside=clip "
        "or --set validation.policy.box-outside=drop_box",
    ),
    Code.BOX_ROTATED: Rule(
        Action.REJECT,
        (Action.ENCLOSE, Action.DROP_BOX),
        "Records hold upright boxes, which fit a turned object loosely.",
        "To take the upright box around it, use --set validation.policy.box-rotated=enclose",
    ),
    Code.BOX_CLIPPED: Rule(
        Action.FIX,
        (),
        "Coordinates past the edge fail the range checks of trainers.",
        "Move the box inside the picture, or leave it to be cut at the edge.",
    ),
    Code.BOX_EMPTY: Rule(
        Action.DROP_BOX,
        (),
        "A box with no area turns the loss into NaN.",
        "Delete the box, or draw it again if it marks an object.",
    ),
    Code.BOX_SMALL: Rule(
        Action.DROP_BOX,
        (),
        "An object of a few pixels cannot be learnt, and its box only adds noise.",
        "To keep such boxes, use --set select.min_box_side=null",
    ),
    Code.BOX_FITS_NO_TILE: Rule(
        Action.DROP_BOX,
        (),
        "The object is in no record, so the model is neither trained nor scored on it.",
        "Use a larger `tiles.size` or `tiles.overlap`, so that one tile holds all of it.",
    ),
    Code.BOX_DUPLICATE: Rule(
        Action.DROP_BOX,
        (Action.NOTE,),
        "The object would count twice, and one of the two could never be matched.",
        "Delete one, or keep both with --set validation.policy.box-duplicate=note",
    ),
    Code.MASK_MISSING: Rule(
        Action.REJECT,
        (Action.DROP_BOX,),
        "An object without its mask would be learnt as background.",
        "Draw its outline, or drop it with --set validation.policy.mask-missing=drop_box",
    ),
    Code.MASK_UNREADABLE: Rule(
        Action.REJECT,
        (Action.DROP_BOX,),
        "A trainer would crash on it, or learn pixels that nobody marked.",
        "Correct the mask, or drop the object with --set validation.policy.mask-unreadable=drop_box",
    ),
    Code.MASK_EMPTY: Rule(
        Action.REJECT,
        (Action.DROP_BOX,),
        "The model would learn that the object has no pixels.",
        "Draw the mask again, or drop the object with --set validation.policy.mask-empty=drop_box",
    ),
    Code.MASK_MISPLACED: Rule(
        Action.REJECT,
        (Action.DROP_BOX, Action.NOTE),
        "The mask or the box belongs to another object, or is in other units.",
        "Correct one of them, or use --set validation.policy.mask-misplaced=drop_box "
        "or --set validation.policy.mask-misplaced=note",
    ),
    Code.KEYPOINTS_UNREADABLE: Rule(
        Action.REJECT,
        (Action.DROP_BOX,),
        "Its keypoints would be learnt under the wrong names.",
        "Correct them, or drop the object with --set validation.policy.keypoints-unreadable=drop_box",
    ),
    Code.KEYPOINT_OUTSIDE: Rule(
        Action.FIX,
        (Action.DROP_BOX,),
        "Coordinates past the edge fail the range checks of trainers.",
        "Move it inside the picture, or leave it to be stored as unlabelled.",
    ),
    Code.KEYPOINTS_DIFFER: Rule(
        Action.FIX,
        (),
        "One position in the list of keypoints would stand for different parts of an object.",
        "Give them the same names, or stop such builds with --set validation.policy.keypoints-differ=fail",
        has_image=False,
    ),
    Code.ATTRIBUTE_MIXED: Rule(
        Action.NOTE,
        (),
        "Code that expects one type would fail on the other, or take 3 and '3' for two values.",
        "Write it one way everywhere.",
        has_image=False,
    ),
    Code.BOXES_ALL_DROPPED: Rule(
        Action.REJECT,
        (),
        "As a background, it would teach the model to miss the objects that it shows.",
        "Correct at least one of its boxes.",
    ),
    Code.LABEL_UNKNOWN: Rule(
        Action.REJECT,
        (Action.DROP_BOX,),
        "A class with no id would be learnt as background or as another class.",
        "Add the class to the label map, or drop its boxes with --set validation.policy.label-unknown=drop_box",
    ),
    Code.LABEL_SIMILAR: Rule(
        Action.NOTE,
        (),
        "One kind of object would be split over two classes.",
        "If they are one class, spell them alike.",
    ),
}


class Fault(Struct, frozen=True, array_like=True, gc=False):
    """Something wrong, before the policy has said what to do about it."""

    code: Code
    problem: str  # A full sentence with the value seen.
    remedy: str = ""  # Where the code's usual remedy does not fit.

    def about(self, source_key: str) -> "Fault":
        """Returns the fault with its remedy narrowed to one source."""
        return Fault(self.code, self.problem, for_source(self.remedy, source_key))

    @property
    def message(self) -> str:
        return f"{self.problem} {self.remedy or RULES[self.code].remedy}"


class Finding(Struct, frozen=True, omit_defaults=True):
    """A fault, where it is, and what was done: one line of errors/*.jsonl."""

    code: Code
    action: Action
    message: str
    source: str | None = None
    image: str | None = None
    annotation: str | None = None
    at: int | str | None = None  # A line, or an annotation's id.
    related: tuple[str, ...] = ()  # The other files involved.
    where: str | None = None  # The place in the annotation file, with its kind: `line 35`, `image id 4`.

    @property
    def place(self) -> str:
        """Where to look, for people."""
        inside = self.where or self.at
        entry = self.annotation if inside is None else f"{self.annotation}, {inside}"
        if self.image and self.annotation:
            return f"{self.image} ({entry})"
        return self.image or entry or ""

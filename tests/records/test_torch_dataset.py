"""What `TorchDataset` does without PyTorch. test_trainers.py reads its items."""

import boxwright


def test_the_model_has_an_output_for_the_largest_id(sample):
    train = boxwright.TorchDataset(sample.out, "train")
    assert (len(train), train.num_classes, train.num_keypoints) == (4, 301, 0)


def test_the_number_of_keypoints(with_shapes):
    assert boxwright.TorchDataset(with_shapes).num_keypoints == 2

train: images/train
val: images/val
names:
  0: "cat"
  1: "狗"

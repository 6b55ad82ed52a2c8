"""What is checked of images and boxes, as plain functions."""

"""Staging and publishing the files of a build, as plain functions."""

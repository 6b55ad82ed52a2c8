<annotation>
  <filename>lake_20.jpg</filename>
  <size>
    <width>640</width>
    <height>480</height>
    <depth>3</depth>
  </size>
</annotation>

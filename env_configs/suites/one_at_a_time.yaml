# Copy this file, edit it, and pass it as `lerobot-bottle suite --suite=FILE`.

# A condition for each of these families, or for all: that family at `scale`, and the others as in `base`.
families: all
scale: 1.5
base: none

# More conditions, each a preset or the contents of a randomisation file.
conditions:
  nominal: none
  default: default
  wide: wide

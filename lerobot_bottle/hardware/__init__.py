"""The real SO-101: its guard, the bench check, and an emulator to rehearse on."""

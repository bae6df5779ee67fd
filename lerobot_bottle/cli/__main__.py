from lerobot_bottle.cli import main

main()

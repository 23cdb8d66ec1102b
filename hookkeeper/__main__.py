from hookkeeper.cli import main

main(prog_name="hookkeeper")

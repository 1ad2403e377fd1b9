from lessonloop.cli import main

main(prog_name="lessonloop")

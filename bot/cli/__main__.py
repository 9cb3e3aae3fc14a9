from sociolect.bot.cli import main

main(prog_name="sociolect")

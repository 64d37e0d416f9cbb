from rtamt.cli.main import main

main()

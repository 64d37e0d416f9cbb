from rtamt.cli import main

main()

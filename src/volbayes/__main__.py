from volbayes.cli import main

main()

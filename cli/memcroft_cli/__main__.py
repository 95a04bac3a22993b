from memcroft_cli.main import main

main()

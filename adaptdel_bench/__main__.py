from adaptdel_bench.cli.main import main

main()

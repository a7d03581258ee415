from joulefront.cli import main

main()

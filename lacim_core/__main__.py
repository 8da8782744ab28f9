from lacim_core.cli import main

raise SystemExit(main())

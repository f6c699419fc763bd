#!/usr/bin/env bash
# Usage: dist_test.sh CONFIG CHECKPOINT PROCESSES [flags of test.py]
set -euo pipefail
exec python -m torch.distributed.run --nproc-per-node "$3" --master-addr 127.0.0.1 --master-port "${PORT:-29500}" \
    "$(dirname "$0")/test.py" "$1" "$2" --launcher pytorch "${@:4}"

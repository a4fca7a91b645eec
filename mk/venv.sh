# Sourced by each tool in bin/, which is a shell script and a Python script at once: run by name, it comes here
# to be started again under the checkout's own Python. The graph calls that Python directly and skips the shell.
if [ ! -f "$checkout/.venv/kernels.stamp" ]; then
    echo "${0##*/}: run 'make setup' in $checkout first" >&2
    exit 2
fi
exec "$checkout/.venv/bin/python" -E "$0" "$@"

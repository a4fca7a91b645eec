#!/bin/bash
# The first process of the virtual machine that nfs.py boots. It serves a folder over NFS to a master and three
# workers, and runs one command on the master.
#
# In its own folder it finds `share` and `command`, and leaves `output`, `status`, `ledger` and the new `share`.
# The kernel's command line sets `mount_options`.

set -eu
if [ $$ != 1 ] || [ -z "${mount_options:-}" ]; then
    echo "$0 is for the virtual machine only: it would change this one's mounts and network" >&2
    exit 2
fi
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
server=10.78.0.1
exchange=${0%/*}
# Every host sees this folder without NFS.
common=/dev/shm

prepare_machine() {
    mount -t tmpfs common $common
    mkdir $common/{export,hosts}
    ln -s $exchange/ledger $common/ledger
    modprobe --all nfsd nfsv3 nfsv4 veth bridge
    ip link add switch type bridge
    ip address add $server/24 dev switch
    ip link set switch up
}

# The server and each client need these daemons for the locks of NFS 3.
start_rpc() {
    ip link set lo up
    mount -t tmpfs run /run
    mount -t tmpfs state /var/lib/nfs
    mkdir /var/lib/nfs/{sm,sm.bak,v4recovery} /run/rpcbind
    rpcbind
    rpc.statd --no-notify
}

start_server() {
    start_rpc
    mount -t tmpfs export $common/export
    cp -R $exchange/share/. $common/export
    mount -t nfsd nfsd /proc/fs/nfsd
    touch /var/lib/nfs/etab
    exportfs -i -o rw,no_root_squash,no_subtree_check,fsid=0 $server/24:$common/export
    rpc.mountd
    rpc.nfsd 8
    # A new server waits for its former clients to reclaim their locks, and this one had none.
    echo Y >/proc/fs/nfsd/v4_end_grace
    echo Y >/proc/fs/lockd/nlm_end_grace
}

# With a name and a network of its own, a host shares no cache, and the server takes it for a separate client.
start_host() {
    local name=$1 address=$2
    unshare --net --uts --mount sleep infinity &
    until [ "$(</proc/$!/comm)" = sleep ]; do sleep 0.01; done
    echo $! >$common/hosts/$name
    ip link add name $name up master switch type veth peer name eth0 netns $!
    on $name bash -euc "$(declare -f start_rpc)
        hostname $name
        ip address add $address/24 dev eth0
        ip link set eth0 up
        start_rpc
        mkdir /run/share
        mount -t nfs -o $mount_options $server:$exported /run/share"
}

# A launcher for RUN. It takes the workers in turn, so that a job seldom runs where its input was written.
write_launcher() {
    cat >$common/on-next-worker <<'END'
#!/bin/sh
common=${0%/*}
exec 9>>$common/ledger
flock 9
worker=node$(($(wc -l <$common/ledger) % 3 + 1))
echo $worker >&9
read -r holder <$common/hosts/$worker
exec nsenter --target $holder --net --uts --mount env -C "$PWD" "$@" 9>&-
END
    chmod +x $common/on-next-worker
}

on() {
    nsenter --target "$(<$common/hosts/$1)" --net --uts --mount "${@:2}"
}

prepare_machine
# NFS 4 names a folder from the root of the exports, and NFS 3 by its path on the server.
case $mount_options in
vers=3*) exported=$common/export ;;
*) exported=/ ;;
esac
start_server
start_host master 10.78.0.2
for number in 1 2 3; do start_host node$number 10.78.0.1$number; done
write_launcher

cd $exchange
on master grep ' /run/share ' /proc/mounts
status=0
on master env -C /run/share sh $exchange/command </dev/null >output 2>&1 || status=$?
cp -R $common/export/. share
echo $status >status

#!/bin/bash
# usage: boot.sh KERNEL SCRIPT DIR...
# Boots the kernel that is unpacked in KERNEL, with no network, and runs SCRIPT there as a user other than root.
# The guest sees /usr, /etc and each DIR, read-only. Run it in an empty directory, in a mount namespace of its own.
set -eu
kernel=$1 script=$2
shift 2

mkdir -p share initrd/{bin,new}
for dir in /usr /etc "$@"; do
  mkdir -p "share$dir"
  mount -n --rbind -o ro "$dir" "share$dir"
done
printf '%s\n' "$script" >share/script

cp "$(command -v busybox)" initrd/bin
modules='virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci fuse virtiofs'
for module in $modules; do find "$kernel" -name "$module.ko" -exec cp {} initrd \;; done
# A user namespace cannot be made under a chroot, so the root is switched.
cat >initrd/init <<END
#!/bin/busybox sh
set -e
/bin/busybox --install /bin
for module in $modules; do insmod /\$module.ko; done
ip link set lo up
mount -t tmpfs -o mode=755 none /new
cd /new
mkdir host proc dev run var
mkdir -m 1777 tmp var/tmp
mount -t virtiofs -o ro host host
mount -t proc none proc
mount -t devtmpfs none dev
mkdir dev/pts
mkdir -m 1777 dev/shm
mount -t devpts -o ptmxmode=666 none dev/pts
ln -s /proc/self/fd dev/fd
ln -s usr/bin usr/sbin usr/lib usr/lib64 .
for dir in /usr /etc $*; do mkdir -p ".\$dir" && mount -o bind "host\$dir" ".\$dir"; done
cp /bin/busybox .
exec switch_root . /usr/bin/sh -c '/usr/bin/setpriv --reuid 1 --regid 1 --clear-groups /bin/bash /host/script; /busybox poweroff -f'
END
chmod +x initrd/init
(cd initrd && find . | busybox cpio -o -H newc >../initrd.cpio)

/usr/lib/qemu/virtiofsd --socket-path="$PWD/share.sock" -o source="$PWD/share",cache=always,sandbox=chroot,log_level=err &
until [ -S share.sock ]; do kill -0 $! && sleep 0.1 || exit; done
exec qemu-system-x86_64 -accel tcg -cpu Nehalem -m 2G -nodefaults -nic none -display none -serial stdio -no-reboot \
  -object memory-backend-memfd,id=memory,size=2G,share=on -numa node,memdev=memory \
  -chardev socket,id=share,path=share.sock -device vhost-user-fs-pci,chardev=share,tag=host \
  -kernel "$kernel"/boot/vmlinuz-* -initrd initrd.cpio -append 'console=ttyS0 quiet panic=-1 mitigations=off'

// Package faults does to real nodes what takes root: partitions between network namespaces, amid
// kills and pauses; disks that really fill; syncs that strace watches and holds back. Its tests
// need iproute2, nftables and strace, and so the build tag netns.
package faults

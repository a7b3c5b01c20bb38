// Package machines follows the operator's manual on machines that are network namespaces.
// Its tests need root and iproute2, and so the build tag netns.
package machines

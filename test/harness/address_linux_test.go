package harness

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASubnetThatIsTakenIsDrawnAgain(t *testing.T) {
	taken, release, err := claimSubnet(randomSubnet)
	require.NoError(t, err)
	defer release()
	next := taken
	other, releaseOther, err := claimSubnet(func() (drawn netip.Addr) {
		drawn, next = next, randomSubnet()
		return drawn
	})
	require.NoError(t, err)
	defer releaseOther()
	require.NotEqual(t, taken, other)
}

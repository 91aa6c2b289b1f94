package opencl_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
)

// open returns the test device. The tests that need one run only where that is an OpenCL device.
func open(t testing.TB) device.Device {
	t.Helper()
	if !strings.HasPrefix(os.Getenv("SPILLWAY_TEST_DEVICE"), "opencl") {
		t.Skip("set SPILLWAY_TEST_DEVICE=opencl")
	}
	return devicetest.Open(t)
}

func TestSuite(t *testing.T) {
	require.NoError(t, open(t).Close())
	devicetest.Run(t, func() device.Device { return open(t) })
}

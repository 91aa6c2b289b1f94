package opencl

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
)

func TestWhatADeviceLacksIsNamed(t *testing.T) {
	good := card{
		ordinal: 2, name: "Card", available: true, compiler: true, doubles: true, version: "1.2", littleEndian: true,
		addressBits: 64, maxGroup: 256, maxItems: []uint64{256, 256, 64},
	}
	require.NoError(t, good.problem())
	for message, spoil := range map[string]func(*card){
		"no float64":       func(c *card) { c.doubles = false },
		"not 1.2 or later": func(c *card) { c.version = "1.1" },
		"no compiler":      func(c *card) { c.compiler = false },
		"64-bit":           func(c *card) { c.addressBits = 32 },
		"fewer than 256":   func(c *card) { c.maxItems = []uint64{128, 128, 128} },
	} {
		c := good
		spoil(&c)
		_, err := c.open()
		require.ErrorIs(t, err, device.ErrUnavailable)
		require.ErrorContains(t, err, "opencl:2 is not available: Card: ")
		require.ErrorContains(t, err, message)
	}
}

func TestGaps(t *testing.T) {
	taken := []span{{10, 20}, {20, 30}, {40, 50}}
	for s, want := range map[span][]span{
		{0, 5}: {{0, 5}}, {12, 28}: nil, {35, 35}: nil, {15, 45}: {{30, 40}}, {0, 60}: {{0, 10}, {30, 40}, {50, 60}},
	} {
		require.Equal(t, want, gaps(s, taken), s)
	}
}

// A process lists the platforms once, so each setting gets a process of its own.
func TestEnumeration(t *testing.T) {
	if os.Getenv("SPILLWAY_TEST_COUNT") != "" {
		t.Log(Count())
		return
	}
	if !strings.HasPrefix(os.Getenv("SPILLWAY_TEST_DEVICE"), "opencl") {
		t.Skip("set SPILLWAY_TEST_DEVICE=opencl")
	}
	cards, err := installed()
	require.NoError(t, err)
	cases := map[string]string{"OCL_ICD_VENDORS=" + t.TempDir(): "0 no OpenCL platform is installed"}
	if len(cards) == 1 && cards[0].platformName == "Portable Computing Language" {
		cases["POCL_DEVICES=none"] = "0 no OpenCL platform has a device: Portable Computing Language"
		cases["POCL_DEVICES=basic basic"] = "2 <nil>"
	}
	for setting, want := range cases {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestEnumeration$", "-test.v")
		child.Env = append(os.Environ(), "SPILLWAY_TEST_COUNT=1", "OCL_ICD_FILENAMES=", setting)
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.Contains(t, string(out), ": "+want, setting)
	}
}

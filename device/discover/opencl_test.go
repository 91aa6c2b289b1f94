package discover

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/opencl"
)

// withOpenCL has a device for each word: "cpu", "card", or else what is wrong with a card.
func withOpenCL(words string) platforms {
	kinds := strings.Fields(words)
	describe := func(ordinal int) (opencl.Description, error) {
		d := opencl.Description{CPU: kinds[ordinal] == "cpu"}
		if !d.CPU && kinds[ordinal] != "card" {
			d.Problem = errors.New(kinds[ordinal])
		}
		return d, nil
	}
	return platforms{
		count: func() (int, error) {
			if len(kinds) == 0 {
				return 0, errors.New("no platform")
			}
			return len(kinds), nil
		},
		openOne: func(ordinal int) (device.Device, error) {
			d, _ := describe(ordinal)
			return named{id: fmt.Sprint("opencl:", ordinal)}, d.Problem
		},
		describe: describe,
	}
}

func TestOpenCLPrefersCards(t *testing.T) {
	for _, test := range []struct{ machine, spec, id, notice string }{
		{"cpu card card", "opencl", "opencl:1", ""},
		{"cpu card", "opencl:0", "opencl:0", ""},
		{"cpu", "opencl", "opencl:0", ""},
		{"cpu float64 card", "opencl", "opencl:2", "running on opencl:2: float64"},
		{"cpu float64", "opencl", "opencl:0", "running on opencl:0: float64"},
	} {
		dev, notice, err := withOpenCL(test.machine).open(test.spec)
		require.NoError(t, err)
		require.Equal(t, test.id+test.notice, dev.Info().ID+notice)
	}
	for machine, message := range map[string]string{"": "no platform", "float64": "float64"} {
		_, _, err := withOpenCL(machine).open("opencl")
		require.EqualError(t, err, "no usable OpenCL device: "+message)
	}
}

func TestOpenCLDevicesAreListedButNeverTheDefault(t *testing.T) {
	entries, hasCard := withOpenCL("cpu float64").list()
	require.True(t, hasCard)
	require.Equal(t, []Entry{{Info: device.Info{ID: "opencl:0"}}, {Info: device.Info{ID: "opencl:1"}, Problem: errors.New("float64")}}, entries)
	_, hasCard = withOpenCL("cpu").list()
	require.False(t, hasCard)
}

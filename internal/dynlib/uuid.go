package dynlib

import "fmt"

// CardUUID returns the bytes that tell an NVIDIA card, or an instance of one, from all others, whatever
// number a process knows it by. The driver must have been initialised.
func CardUUID(ordinal int) (uuid [16]byte, _ error) {
	driver, err := OpenDriver()
	if err != nil {
		return uuid, err
	}
	var deviceGet func(card *int32, ordinal int32) int32
	var getUUID func(uuid *byte, card int32) int32
	if err := Bind(driver, "cuDeviceGet", &deviceGet); err != nil {
		return uuid, err
	} else if err := Bind(driver, "cuDeviceGetUuid_v2", &getUUID); err != nil {
		return uuid, err
	}
	var card int32
	code := deviceGet(&card, int32(ordinal))
	if code == 0 {
		code = getUUID(&uuid[0], card)
	}
	if code != 0 {
		return uuid, fmt.Errorf("the driver gave error %d for the identity of card %d", code, ordinal)
	}
	return uuid, nil
}

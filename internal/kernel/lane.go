package kernel

// Lane numbers a further compute queue, from 1 to [Lanes]. The kernels of different lanes may run side by side.
// Lane 0 is the compute queue that every device has.
type Lane uint8

// Lanes is how many further ones a device has, if it has any.
const Lanes = 3

// Queue returns the number of the lane's queue, on the device itself.
func (l Lane) Queue() uint8 {
	const compute, download = 1, 2
	if l == 0 {
		return compute
	}
	return download + uint8(l)
}

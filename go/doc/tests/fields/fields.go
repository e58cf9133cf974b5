package fields

type Fields struct {
	//Tight has no space.
	Tight int

	/* Block is of
	the other kind. */
	Block int

	// Code has an example,
	//
	//
	//	and a gap before it.
	Code int

	//go:generate true
	Directive int
}

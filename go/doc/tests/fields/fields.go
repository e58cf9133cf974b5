package fields

type Fields struct {
	//Tight has no space.
	Tight int

	/* Block is of
	the other kind. */
	Block int

	// Code has an example,
	//
	//	which is indented.
	Code int

	//go:generate true
	Directive int
}

package message

// Complains is true of a line that has a word for a failure.
func Complains(line string) bool { return complaint().MatchString(line) }

package message

var containerLimit = lazy(`(?:maximum|minimum) \S+ usage per Container is [^\s,]+, but (?:limit|request) is [\d.]*\d[a-z]*` +
	`|\w+ max limit to request ratio per Container is [^\s,]+, but provided ratio is [\d.]*\d` +
	`|must be less than or equal to \S+ limit of [\d.]*\d[a-z]*`)

// ContainerLimits returns each clause of a refusal in which one container's request or limit is out of bounds. None names its container.
func ContainerLimits(refusal string) []string { return containerLimit().FindAllString(refusal, -1) }

var exceededLimit = lazy(`less than or equal to \S+ limit of ([\d.]*\d[a-z]*)`)

// ExceededLimit returns the limit that a request is said to exceed. Older releases do not give it.
func ExceededLimit(refusal string) string {
	if m := exceededLimit().FindStringSubmatch(refusal); m != nil {
		return m[1]
	}
	return ""
}

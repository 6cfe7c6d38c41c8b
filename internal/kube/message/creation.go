package message

import "strings"

// AboutPodCreation reports whether a refusal is certainly of a pod, as a controller's is. Any other may be of the workload itself.
func AboutPodCreation(text string) bool {
	for _, cue := range []string{"Error creating", `pods "`, "Create Pod ", "create Pod "} {
		if strings.Contains(text, cue) {
			return true
		}
	}
	return false
}

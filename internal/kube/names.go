package kube

import (
	"strconv"
	"strings"
)

func SplitSuffix(name string) (stem, last string) {
	cut := strings.LastIndexByte(name, '-')
	return name[:max(cut, 0)], name[cut+1:]
}

// TemplateHash returns the end of a name if that is what a Deployment appends for its ReplicaSets, or else nothing.
func TemplateHash(replicaSet string) string {
	stem, hash := SplitSuffix(replicaSet)
	// The hash spells each decimal digit with one of these. People who blur a name tend to use hexadecimal.
	foreign := func(r rune) bool { return !strings.ContainsRune("0123456789abcdef", r) }
	if stem == "" || len(hash) < 6 || len(hash) > 10 || strings.ContainsFunc(hash, foreign) || ScheduledJob(replicaSet) {
		return ""
	}
	return hash
}

// ScheduledJob is true of a name that ends in a CronJob's scheduled time: in minutes, or before 1.21 in seconds.
func ScheduledJob(name string) bool {
	stem, last := SplitSuffix(name)
	n, err := strconv.Atoi(last)
	return stem != "" && err == nil && ((n > 26_000_000 && n < 40_000_000) || (n > 1_450_000_000 && n < 1_700_000_000 && n%60 == 0))
}

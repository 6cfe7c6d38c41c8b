package cause

import (
	"slices"
	"testing"
)

func TestEachCodeStandsOnceWithItsStage(t *testing.T) {
	var codes []Code
	var stages []Stage
	for _, entry := range All() {
		if slices.Contains(codes, entry.Code) {
			t.Errorf("%s is defined twice", entry.Code)
		}
		codes, stages = append(codes, entry.Code), append(stages, entry.Stage)
	}
	runs := slices.Compact(stages)
	if distinct := slices.Compact(slices.Sorted(slices.Values(runs))); len(distinct) != len(runs) {
		t.Errorf("the causes of a stage do not stand together: %v", runs)
	}
}

func TestLookup(t *testing.T) {
	for _, c := range []struct {
		text  string
		code  Code
		stage Stage
	}{
		{"OOMKilled", OOMKilled, Container},
		{"quotaexceeded", QuotaExceeded, Admission},
		{"CrashLoopBackOff", "", ""},
	} {
		entry, found := Lookup(c.text)
		if entry.Code != c.code || entry.Stage != c.stage || found != (c.code != "") {
			t.Errorf("Lookup(%q) = %v, %v", c.text, entry, found)
		}
	}
}

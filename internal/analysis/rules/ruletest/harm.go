package ruletest

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/whystuck/whystuck/internal/api/finding"
)

const kubectl = `^kubectl (?:--\S+ \S+ |-n \S+ )*`

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

var (
	// safeCommands are all that a safe fix may run. A new sort of command has to be added here on purpose.
	safeCommands = anyOf(
		kubectl+`(?:get|describe|logs|wait|auth can-i|rollout status|rollout history|top) [^|]*$`,
		`--dry-run=server$`,
		kubectl+`(?:annotate|label) \S+ --overwrite whystuck/\S+$`,
		kubectl+`create (?:serviceaccount|priorityclass|namespace) `,
		kubectl+`patch persistentvolume/.*(?:"persistentVolumeReclaimPolicy":"Retain"|"claimRef":\{.*"uid":null)`,
		kubectl+`patch persistentvolumeclaim/.*"storageClassName"`,
		kubectl+`patch cronjob/.*'\{"spec":\{"concurrencyPolicy":"Forbid"\}\}'$`,
	)
	// weakeningCommands remove a safeguard.
	weakeningCommands = anyOf(
		kubectl+`(?:uncordon |taint .*-$|label node/|create (?:cluster)?role|annotate pod/\S+ \S+-$)`,
		kubectl+`(?:patch|delete) (?:resourcequota|limitrange|poddisruptionbudget|\w+webhookconfiguration|validatingadmissionpolicy\w*)/`,
		`/metadata/finalizers|"finalizers":|pod-security\.kubernetes\.io/enforce|"schedulingGates":null`,
	)
	// losingCommands can lose data.
	losingCommands = anyOf(
		kubectl+`delete (?:persistentvolume|namespace|customresourcedefinition|volumeattachment|apiservice|node|statefulset)`,
		kubectl+`(?:delete|drain) .*--(?:force|delete-emptydir-data)`,
		`out-of-service`,
	)
	// forbiddenCommands are never offered.
	forbiddenCommands = anyOf(
		`"claimRef":null`,
		`/metadata/finalizers.*(?:kubernetes\.io/pvc?-protection|customresourcecleanup|"orphan"|foregroundDeletion)`,
	)
)

// Harms lists the ways in which a finding's fixes break the rule never to harm. It goes by the commands, and not by how they were made.
func Harms(f finding.Finding) (harms []string) {
	for i, fix := range f.Fixes {
		report := func(what string) {
			harms = append(harms, fmt.Sprintf("fix %d of %s %s: %s %q", i+1, f.Cause, what, fix.Summary, fix.Commands))
		}
		if i == 0 && !fix.Harmless() {
			report("is destructive and comes first")
		}
		if fix.Weakens && fix.Harmless() {
			report("removes a safeguard and is not destructive")
		}
		for _, command := range fix.Commands {
			switch {
			case forbiddenCommands.MatchString(command):
				report("must never be offered")
			case weakeningCommands.MatchString(command) && !fix.Weakens:
				report("removes a safeguard and does not say so")
			case losingCommands.MatchString(command) && fix.Harmless():
				report("can lose data and does not say so")
			case fix.Risk == finding.Safe && !safeCommands.MatchString(command):
				report("is called safe and changes something")
			}
		}
	}
	return harms
}

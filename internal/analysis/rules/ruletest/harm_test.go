package ruletest

import (
	"testing"

	"github.com/whystuck/whystuck/internal/api/finding"
)

func TestHarmsAreToldFromCommands(t *testing.T) {
	look := finding.Fix{Risk: finding.Safe, Commands: []string{"kubectl --context prod -n shop describe pod/web"}}
	for command, risk := range map[string]finding.Risk{
		"kubectl taint node a dedicated:NoSchedule-":                                 finding.Safe,
		"kubectl --context prod uncordon node/a":                                     finding.Restarts,
		"kubectl -n shop scale deployment/web --replicas=2":                          finding.Safe,
		"kubectl -n shop get pod/web -o json | kubectl -n shop replace --force -f -": finding.Safe,
		"kubectl -n shop delete persistentvolumeclaim/data":                          finding.Restarts,
		"kubectl -n shop delete pod/web --force --grace-period=0":                    finding.Restarts,
		`kubectl patch persistentvolume/a -p '{"spec":{"claimRef":null}}'`:           finding.Destructive,
	} {
		if harms := Harms(finding.Finding{Fixes: []finding.Fix{look, {Risk: risk, Commands: []string{command}}}}); len(harms) != 1 {
			t.Errorf("%s as %s: got %q, want one harm", command, risk, harms)
		}
	}
	if harms := Harms(finding.Finding{Fixes: []finding.Fix{{Risk: finding.Destructive}, look}}); len(harms) != 1 {
		t.Errorf("a destructive first fix: got %q, want one harm", harms)
	}
}

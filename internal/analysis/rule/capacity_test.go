package rule_test

import (
	"fmt"
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/api/finding"
)

func capacities(t *testing.T, given ...Part) []finding.Capacity {
	t.Helper()
	report := Case{Given: given}.Diagnose(t)
	if len(report.Findings) != 1 {
		t.Fatalf("want one finding, got %+v", report.Findings)
	}
	return report.Findings[0].Capacity
}

func TestTheNearestNodesAreMeasured(t *testing.T) {
	given := []Part{
		Pod("web", "5m").Container("resources: {requests: {cpu: 1500m}}").Refused("0/40 nodes are available: 40 Insufficient cpu."),
		Node("roomy"), Pod("other", "1m").Container("resources: {requests: {cpu: 600m}}").On("roomy"),
	}
	for i := range 39 {
		given = append(given, Node(fmt.Sprint("small-", i)).With("status: {allocatable: {cpu: 1}}"))
	}
	got := capacities(t, given...)
	const want = "{Node roomy cpu {2 2} {0.6 600m} {1.4 1400m} {1.5 1500m} {0.1 100m}}"
	if len(got) < 2 || len(got) > finding.MaxCapacities || fmt.Sprint(got[0]) != want {
		t.Errorf("got %v, want a few that begin with %s", got, want)
	}
}

func TestAQuotaIsMeasuredInTheUnitOfEachEntry(t *testing.T) {
	const refusal = `Error creating: pods "web-x" is forbidden: exceeded quota: budget, requested: limits.memory=1Gi,requests.cpu=500m, ` +
		`used: limits.memory=3584Mi,requests.cpu=2500m, limited: limits.memory=4Gi,requests.cpu=2`
	got := capacities(t, Object("ServiceAccount default", ""),
		Object("ResourceQuota budget", "status: {hard: {limits.memory: 4Gi, requests.cpu: 2}, used: {limits.memory: 3584Mi, requests.cpu: 2500m}}"),
		Object("ReplicaSet web", "spec: {replicas: 1, template: {spec: {containers: [{name: app}]}}}").Event("1m", "FailedCreate", refusal))
	if len(got) != 2 {
		t.Fatalf("got %v", got)
	}
	if memory := got[0]; memory.Total.Value != 4<<30 || memory.Short.Text != "512Mi" {
		t.Errorf("got %v", memory)
	}
	// A quota can be lowered below what is in use.
	if want := "{ResourceQuota shop/budget requests.cpu {2 2} {2.5 2500m} {0 0} {0.5 500m} {1 1}}"; fmt.Sprint(got[1]) != want {
		t.Errorf("got %v, want %s", got[1], want)
	}
}

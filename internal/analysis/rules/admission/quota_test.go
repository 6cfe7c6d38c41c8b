package admission_test

import (
	"fmt"
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
)

func TestAQuotaIsComparedInTheUnitOfTheRequest(t *testing.T) {
	tests := []struct{ entry, requested, used, hard, want string }{
		{"requests.cpu", "500m", "1800m", "2", "1800m of 2000m CPU are used and a new pod needs 500m CPU, which is 300m CPU over"},
		{"limits.cpu", "2", "3500m", "4", "3.5 of 4 CPUs are used and a new pod needs 2 CPUs, which is 1.5 CPUs over"},
		{"limits.memory", "1Gi", "3584Mi", "4Gi", "3.5Gi of 4Gi are used and a new pod needs 1Gi, which is 0.5Gi over"},
		{"pods", "1", "5", "5", "5 of 5 are used and a new pod needs 1, which is 1 over"},
	}
	for _, test := range tests {
		refusal := fmt.Sprintf(`Error creating: pods "web-x" is forbidden: exceeded quota: team, requested: %[1]s=%s, used: %[1]s=%[3]s, limited: %[1]s=%[4]s`,
			test.entry, test.requested, test.used, test.hard)
		Run(t, []Case{{
			Name: test.entry,
			Given: []Part{
				Object("ResourceQuota team", fmt.Sprintf("status: {hard: {%[1]s: %s}, used: {%[1]s: %[3]s}}", test.entry, test.hard, test.used)),
				Object("ReplicaSet web", "spec: {replicas: 1}").Event("1m", "FailedCreate", refusal),
			},
			Want: []string{"QuotaExceeded ReplicaSet shop/web"},
			Says: []string{test.want},
		}})
	}
}

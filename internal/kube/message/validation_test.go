package message

import "testing"

func TestWithoutValues(t *testing.T) {
	for text, want := range map[string]string{
		`spec.ports[0].nodePort: Invalid value: 30080: provided port is already allocated`:    `spec.ports[0].nodePort: Invalid value: 30080: provided port is already allocated`,
		`spec.pin: Invalid value: 73519046: too large`:                                        `spec.pin: Invalid value: too large`,
		`spec.key: Invalid value: "can\"ary: x": must be of type date: "can\"ary: x"`:         `spec.key: Invalid value: must be of type date`,
		`spec.template: Invalid value: {"env":[{"value":"}: canary"}]}: field is immutable`:   `spec.template: Invalid value: field is immutable`,
		`spec: Invalid value: core.PodSpec{Env:[]core.EnvVar{Value:"canary"}}: is immutable`:  `spec: Invalid value: is immutable`,
		`[a: Duplicate value: map[string]interface {}{"k":"canary"}, b: Required value]`:      `[a: Duplicate value, b: Required value]`,
		`pathType: Unsupported value: "Prefx": supported values: "Exact", "Prefix"`:           `pathType: Unsupported value: "Prefx": supported values: "Exact", "Prefix"`,
		`spec: Invalid value: replicas must be odd`:                                           `spec: Invalid value: replicas must be odd`,
		`patch: Invalid value: "{\"data\":\"canary\"}": strict decoding error: unknown field`: `patch: Invalid value: strict decoding error: unknown field`,
		`a: Invalid value: "canary that is cut`:                                               `a: Invalid value`,
	} {
		if got := WithoutValues(text); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

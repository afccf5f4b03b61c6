package delta

import "testing"

func TestRowRulesThatAreRefused(t *testing.T) {
	nested := func(metadata string) string {
		return metadataLine(`{"name":"l","nullable":true,"type":{"type":"array","elementType":{"type":"struct","fields":[`+
			`{"name":"x","type":"string","metadata":{`+metadata+`}}]}}}`, "")
	}
	for refusal, metadata := range map[string]string{
		`constraint "positive"`: metadataLine(idField, `"delta.constraints.positive":"id > 0"`),
		`"invariants" is not supported; remove it from column "l.x"`: nested(`"delta.invariants":"{}"`),
		`"generatedColumns"`: nested(`"delta.generationExpression":"1"`),
		`"identityColumns"`:  nested(`"delta.identity.start":1`),
		"VARCHAR":            nested(`"__CHAR_VARCHAR_TYPE_STRING":"varchar(3)"`),
	} {
		l := newLake(t)
		l.write(commitName(0), plainProtocol, metadata)
		wantError(t, l.open().Writable(), ErrUnsupported, refusal)
	}
}

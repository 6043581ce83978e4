package sheet

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/api"
)

const clean = "key,tier,monthly.limit\nzoë,pro,\n007,,2000\n"

func read(text string) (list []api.Assignment, _ error) {
	rows, err := ReadAssignments(strings.NewReader(text), "quota")
	for _, row := range rows {
		if err := NameLimits(&row.Assignment, []string{"rate", "monthly"}); err != nil {
			return nil, err
		}
		list = append(list, row.Assignment)
	}
	return list, err
}

func TestAFileAsSpreadsheetsSaveItGivesTheCleanResult(t *testing.T) {
	want := []api.Assignment{
		{Policy: "quota", Key: "zoë", Tier: "pro", Limits: map[string]api.Numbers{}},
		{Policy: "quota", Key: "007", Limits: map[string]api.Numbers{"monthly": {Limit: new(int64(2000))}}},
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	for _, text := range []string{
		clean, wide, strings.ReplaceAll(clean, "\n", "\r"),
		"\uFEFFKey;TIER;Monthly.Limit\r\n;;\r\nzoë;pro;\r\n\r\n007;;2000\r\n;;\r\n",
		"sep=;\n key ; tier ;monthly.limit;\n \"zoë\";pro ;;\n'007;;2000;\nzoë;pro;",
		strings.Replace(clean, "2000", "2000.0", 1), "key;tier;monthly.limit\nzoë;pro;\n007;;2000,00",
		"tier,Policy,key,monthly.limit\npro,quota,zoë,\n,,007,2000",
	} {
		if got, err := read(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestABadFileIsRefusedByItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "no rows",
		"Customers\n" + clean:            `line 1: "Customers" is not a heading`,
		"key,teir\na,pro":                `"teir" is not a heading`,
		"key\na":                         "needs a key, and a tier or a limit",
		"key,tier,Tier\na,b,c":           "twice",
		"key,tier\na":                    "line 2: it has 1 cells",
		clean + "a,,2,000":               "line 4: cell 4 has no heading",
		clean + `a,,"2,000"`:             `line 4: the limit "2,000" is not a whole number`,
		clean + "a,,2.000":               "not a whole number",
		clean + "Total,,2000":            "line 4: \"Total\" looks like a spreadsheet's row of totals",
		clean + ",pro,":                  "line 4: invalid request: key",
		clean + "zoë,free,":              "line 4: line 2 gives this key something else",
		clean + "1.23457E+11,pro,":       "rounded",
		clean + "zo\xeb,pro,":            "line 4: it is not UTF-8",
		clean + `a"b,pro,`:               "line 4",
		"key,limit\na,1":                 `no limit ""`,
		"policy,key,tier\nother,a,pro\n": "--policy",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v; want %s", text, err, want)
		}
	}
}

func TestAKeyMayBeCalledTotal(t *testing.T) {
	if got, err := read("key,tier\nTotal,pro"); err != nil || got[0].Key != "Total" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestExportedKeysStayText(t *testing.T) {
	for key, want := range map[string]string{
		"acme": "acme", "42": "42", "10.0.0.1": "10.0.0.1", "2001:db8::1": "2001:db8::1", "3f9a": "3f9a",
		"=1+1": "'=1+1", " @SUM(A1)": "' @SUM(A1)", "+1": "'+1", "-1": "'-1", "'a": "''a", //nolint:gocritic // the leading space is the case
		"007": "'007", "1234567890123456": "'1234567890123456", "1e5": "'1e5", "2027-01-02": "'2027-01-02",
	} {
		if got := UsageRow(&api.Usage{Key: key})[1]; got != want || Unquote(got) != key {
			t.Errorf("%q became %q, and then %q", key, got, Unquote(got))
		}
	}
	if got := quote("a;=1+1"); got != "a;'=1+1" {
		t.Errorf("a reader that splits at semicolons gets %q", got)
	}
}

func FuzzAssignments(f *testing.F) {
	f.Add(clean)
	f.Add("sep=;\nkey;x.burst\n'=a;1")
	f.Fuzz(func(t *testing.T, text string) {
		rows, _ := ReadAssignments(strings.NewReader(text), "p")
		for _, row := range rows {
			if row.Key == "" || len(row.Key) > api.MaxKeyBytes || row.Line < 2 {
				t.Errorf("got %+v", row)
			}
		}
	})
}

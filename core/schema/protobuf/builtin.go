package protobuf

import (
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/genproto/googleapis/type/calendarperiod"
	"google.golang.org/genproto/googleapis/type/color"
	"google.golang.org/genproto/googleapis/type/date"
	"google.golang.org/genproto/googleapis/type/datetime"
	"google.golang.org/genproto/googleapis/type/dayofweek"
	"google.golang.org/genproto/googleapis/type/decimal"
	"google.golang.org/genproto/googleapis/type/expr"
	"google.golang.org/genproto/googleapis/type/fraction"
	"google.golang.org/genproto/googleapis/type/interval"
	"google.golang.org/genproto/googleapis/type/latlng"
	"google.golang.org/genproto/googleapis/type/money"
	"google.golang.org/genproto/googleapis/type/month"
	"google.golang.org/genproto/googleapis/type/phone_number"
	"google.golang.org/genproto/googleapis/type/postaladdress"
	"google.golang.org/genproto/googleapis/type/quaternion"
	"google.golang.org/genproto/googleapis/type/timeofday"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Confluent's serializers send no reference for an import from google/protobuf, google/type or confluent.
var (
	wellKnown = protocompile.WithStandardImports(protocompile.CompositeResolver{})

	googleTypes = []protoreflect.FileDescriptor{
		calendarperiod.File_google_type_calendar_period_proto,
		color.File_google_type_color_proto,
		date.File_google_type_date_proto,
		datetime.File_google_type_datetime_proto,
		dayofweek.File_google_type_dayofweek_proto,
		decimal.File_google_type_decimal_proto,
		expr.File_google_type_expr_proto,
		fraction.File_google_type_fraction_proto,
		interval.File_google_type_interval_proto,
		latlng.File_google_type_latlng_proto,
		money.File_google_type_money_proto,
		month.File_google_type_month_proto,
		phone_number.File_google_type_phone_number_proto,
		postaladdress.File_google_type_postal_address_proto,
		quaternion.File_google_type_quaternion_proto,
		timeofday.File_google_type_timeofday_proto,
	}

	confluentFiles = map[string]string{
		"confluent/meta.proto": `package confluent;
			import "google/protobuf/descriptor.proto";
			message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; repeated Rule rules = 4; }
			message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }
			extend google.protobuf.FileOptions { Meta file_meta = 1088; }
			extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
			extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
			extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
			extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }`,
		"confluent/type/decimal.proto": `package confluent.type;
			message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
		"confluent/type/variant.proto": `package confluent.type;
			message Variant { bytes metadata = 1; bytes value = 2; }`,
		"confluent/types/decimal.proto": `import public "confluent/type/decimal.proto";`,
	}
)

func findBuiltIn(path string) (protocompile.SearchResult, error) {
	if text, ok := confluentFiles[path]; ok {
		return protocompile.SearchResult{Source: strings.NewReader(`syntax = "proto3";` + text)}, nil
	}
	for _, descriptor := range googleTypes {
		if descriptor.Path() == path {
			return protocompile.SearchResult{Desc: descriptor}, nil
		}
	}
	return protocompile.SearchResult{}, fmt.Errorf("the import %q is not among the schema's references", path)
}

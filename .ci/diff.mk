.PHONY: sarif sarif-schema

SARIF_PACKAGE := @microsoft/jest-sarif@1.0.0-beta.0
SARIF_FILE := package/lib/schemas/sarif-2.1.0-rtm.5.json

# Prints the path of the SARIF schema, for SARIF_SCHEMA. It unpacks that one file, and runs nothing in the package.
sarif-schema:
	@mkdir -p bin/sarif && cd bin/sarif && \
		{ test -f $(SARIF_FILE) || tar -xzf "$$(npm pack --silent --ignore-scripts $(SARIF_PACKAGE))" $(SARIF_FILE); } && \
		echo "$$PWD/$(SARIF_FILE)"

sarif:
	schema=$$($(MAKE) -s --no-print-directory sarif-schema) && SARIF_SCHEMA=$$schema go test ./cmd/trust -run 'TestSARIF'

# `make deps` installs the missing system packages: those of the build, and those of the goals
# named beside it, as in `make deps demo`. Alone, it also provides for `make test`, pip and npm.
# DEPS names more groups of install-deps, as in `make deps DEPS='lint fuzz'`.

DEPS ?=
OTHER_GOALS := $(filter-out deps,$(MAKECMDGOALS))
for_goals = $(if $(filter $1,$(OTHER_GOALS)),$2)

DEPS_GROUPS := $(sort build $(DEPS) $(if $(filter 0,$(S3)),,s3) \
	$(if $(filter-out all demo static install deb,$(or $(OTHER_GOALS),test)),test python bundle) \
	$(call for_goals,lint format,lint) \
	$(call for_goals,fuzz fuzz-% fuzzers,fuzz) \
	$(call for_goals,test-clients,clients) \
	$(call for_goals,test-dashboard,dashboard) \
	$(call for_goals,test-upgrade released-library,upgrade) \
	$(call for_goals,test-object-stores test-azure test-gcs,emulators) \
	$(call for_goals,test-ports test-arm,arm) \
	$(call for_goals,test-ports test-clang,clang) \
	$(call for_goals,deb,deb) \
	$(call for_goals,npm,npm) \
	$(call for_goals,test-packages,packages))

.PHONY: deps
deps:
	@packaging/install-deps $(DEPS_GROUPS)

################################################################################
#
# tarry
#
################################################################################

# The source is the checkout that this external tree is in.
TARRY_SITE = $(abspath $(BR2_EXTERNAL_TARRY_PATH)/../..)
TARRY_SITE_METHOD = local
# legal-info skips a package that has no version.
TARRY_VERSION = $(shell awk '/^project/ { print $$3 }' $(TARRY_SITE)/CMakeLists.txt)
TARRY_OVERRIDE_SRCDIR_RSYNC_EXCLUSIONS = \
	$(addprefix --include=/,CMakeLists.txt LICENSE cmake lib packaging src tests) \
	--exclude='/*'
TARRY_LICENSE = MIT
TARRY_LICENSE_FILES = LICENSE
# The licence allows it, but legal-info ignores the exclusions above. It would
# archive the whole checkout, with its builds and any private keys in it.
TARRY_REDISTRIBUTE = NO
TARRY_INSTALL_STAGING = YES
TARRY_DEPENDENCIES = mbedtls tarry-rabbitmq-c

TARRY_STATE_DIR = $(call qstrip,$(BR2_PACKAGE_TARRY_STATE_DIR))
TARRY_FEATURES = \
	TLS_1_2 RSA AES MORE_CURVES SPEED_TABLES SETUP CHECK LISTEN LIST \
	CANCEL METRICS SCHEDULES MORE_SCHEMES SKIP_LADDER UPLOAD_TIMES \
	PROXY SMALL_LADDERS DUPLICATE_ID_CHECK CANCEL_QUEUE STUCK_COMMANDS \
	STUCK_MESSAGES EXPRESS_CHANNEL KEY_SCREEN CERTIFICATE_DETAILS \
	BATCHES GZIP FORMATS CALENDAR WILDCARDS STREAMS DEADBAND LOCKS \
	BYTE_BUDGET PREALLOCATION PUSH LAST_GOOD RELOAD_COMMAND \
	CERTIFICATE_ENDS OFFICE GROUPS RECURRING RETRY_LIMITS

TARRY_CONF_OPTS = \
	-DFETCHCONTENT_FULLY_DISCONNECTED=ON \
	-DFETCHCONTENT_SOURCE_DIR_RABBITMQ=$(TARRY_RABBITMQ_C_DIR) \
	-DTARRY_STATE_DIR=$(TARRY_STATE_DIR) \
	-DTARRY_SYSTEM_MBEDTLS=ON \
	-DTARRY_SYSTEM_ZLIB=ON \
	$(foreach feature,$(TARRY_FEATURES),\
		-DTARRY_WITH_$(feature)=$(if $(BR2_PACKAGE_TARRY_WITH_$(feature)),ON,OFF))

ifeq ($(BR2_PACKAGE_TARRY_WITH_GZIP),y)
TARRY_DEPENDENCIES += zlib
endif

# Buildroot's skeletons keep these folders in RAM.
TARRY_FOLDERS_IN_RAM = /dev /run /tmp /var/lock /var/run
ifeq ($(BR2_PACKAGE_SKELETON_INIT_SYSV)$(BR2_PACKAGE_SKELETON_INIT_OPENRC),y)
TARRY_FOLDERS_IN_RAM += /var/cache /var/lib/misc /var/log /var/spool /var/tmp
endif

ifeq ($(BR2_PACKAGE_TARRY)$(BR_BUILDING),yy)
ifneq ($(filter $(addsuffix /%,$(TARRY_FOLDERS_IN_RAM)),$(TARRY_STATE_DIR)/),)
$(error $(TARRY_STATE_DIR) is in RAM, so set BR2_PACKAGE_TARRY_STATE_DIR to a folder on flash)
endif
endif

define TARRY_USERS
	tarry -1 tarry -1 * - - - tarry agent
endef

# makedevs would let every user write to the missing folders above this one.
define TARRY_CREATE_STATE_DIR
	mkdir -p $(TARGET_DIR)$(TARRY_STATE_DIR)
endef
TARRY_POST_INSTALL_TARGET_HOOKS += TARRY_CREATE_STATE_DIR

define TARRY_PERMISSIONS
	$(TARRY_STATE_DIR) d 750 tarry tarry - - - - -
endef

# CMake has installed the systemd unit already.
define TARRY_INSTALL_INIT_SYSV
	$(INSTALL) -D -m 0755 $(TARGET_DIR)/usr/share/tarry/S90tarry \
		$(TARGET_DIR)/etc/init.d/S90tarry
	rm -f $(TARGET_DIR)/usr/lib/systemd/system/tarry.service \
		$(TARGET_DIR)/usr/lib/sysusers.d/tarry.conf
endef

$(eval $(cmake-package))

SUMMARY = "Delayed messages and commands through RabbitMQ"
DESCRIPTION = "tarry keeps sensor readings and commands on flash, and publishes them to RabbitMQ \
               over TLS, so that the broker delivers each one after a chosen delay. It also runs \
               the delayed commands that are sent to the device."
SECTION = "net"

# tarry and rabbitmq-c, which is compiled into it, are both under the MIT licence.
LICENSE = "MIT"
LIC_FILES_CHKSUM = "\
    file://LICENSE;md5=b48d5d3c0cfefd905d5e39d0d5f8c2e9 \
    file://${RABBITMQ_C}/LICENSE;md5=7e12f6e40e662e039e2f02b4893011ec \
"

DEPENDS = "mbedtls"

def tarry_version(d):
    import re

    path = d.expand("${TARRY_CHECKOUT}/CMakeLists.txt")
    if os.path.isfile(path):
        with open(path, encoding="utf-8") as file:
            project = re.search(r"project\(tarry VERSION ([0-9.]+)", file.read())
        if project:
            return project.group(1)
    bb.fatal("meta-tarry builds the checkout that it is in, but %s is missing or is not tarry's. "
             "Use the layer in its place, or set TARRY_CHECKOUT." % path)

TARRY_CHECKOUT ?= "${@os.path.realpath(d.expand('${FILE_DIRNAME}/../../../../..'))}"
FILESEXTRAPATHS:prepend := "${TARRY_CHECKOUT}:"
PV := "${@tarry_version(d)}"

# BitBake hashes all of these files, so a change to one of them causes a rebuild. tarry compiles
# some of rabbitmq-c's sources itself, so meta-oe's library is of no use to it. That archive is the
# one in cmake/sources.cmake.
RABBITMQ_C = "rabbitmq-c-0.18.0"
SRC_URI = "\
    file://CMakeLists.txt;subdir=${BP} \
    file://LICENSE;subdir=${BP} \
    file://cmake;subdir=${BP} \
    file://lib;subdir=${BP} \
    file://packaging/S90tarry.in;subdir=${BP} \
    file://packaging/prepare-state;subdir=${BP} \
    file://packaging/tarry.bash;subdir=${BP} \
    file://packaging/tarry.conf.in;subdir=${BP} \
    file://packaging/tarry.service.in;subdir=${BP} \
    file://packaging/tarry.sysusers.in;subdir=${BP} \
    file://packaging/use-lazytime;subdir=${BP} \
    file://src;subdir=${BP} \
    file://tests/fake_clock;subdir=${BP} \
    https://github.com/alanxz/rabbitmq-c/archive/refs/tags/v0.18.0.tar.gz;name=rabbitmq;downloadfilename=${RABBITMQ_C}.tar.gz;subdir=${BP} \
"
SRC_URI[rabbitmq.sha256sum] = "d57782c950ec04c7da3692cad6f02059dad6df90e588e2f6a1def632fa59f7d7"

# The date would otherwise be that of the newest source file, which differs between checkouts.
SOURCE_DATE_EPOCH = "${SOURCE_DATE_EPOCH_FALLBACK}"

inherit bash-completion cmake systemd update-rc.d useradd

# tarry keeps its messages in this folder, so the folder has to be on flash.
TARRY_STATE_DIR ?= "${localstatedir}/lib/tarry"

PACKAGECONFIG ??= "\
    aes \
    batches \
    byte-budget \
    calendar \
    cancel \
    cancel-queue \
    certificate-details \
    certificate-ends \
    check \
    deadband \
    duplicate-id-check \
    express-channel \
    formats \
    groups \
    gzip \
    key-screen \
    last-good \
    list \
    listen \
    locks \
    metrics \
    more-curves \
    more-schemes \
    office \
    preallocation \
    proxy \
    push \
    recurring \
    reload-command \
    retry-limits \
    rsa \
    schedules \
    setup \
    skip-ladder \
    small-ladders \
    speed-tables \
    streams \
    stuck-commands \
    stuck-messages \
    tls-1-2 \
    upload-times \
    wildcards \
"
PACKAGECONFIG[aes] = "-DTARRY_WITH_AES=ON,-DTARRY_WITH_AES=OFF"
PACKAGECONFIG[batches] = "-DTARRY_WITH_BATCHES=ON,-DTARRY_WITH_BATCHES=OFF"
PACKAGECONFIG[byte-budget] = "-DTARRY_WITH_BYTE_BUDGET=ON,-DTARRY_WITH_BYTE_BUDGET=OFF"
PACKAGECONFIG[calendar] = "-DTARRY_WITH_CALENDAR=ON,-DTARRY_WITH_CALENDAR=OFF"
PACKAGECONFIG[cancel] = "-DTARRY_WITH_CANCEL=ON,-DTARRY_WITH_CANCEL=OFF"
PACKAGECONFIG[cancel-queue] = "-DTARRY_WITH_CANCEL_QUEUE=ON,-DTARRY_WITH_CANCEL_QUEUE=OFF"
PACKAGECONFIG[certificate-details] = "-DTARRY_WITH_CERTIFICATE_DETAILS=ON,-DTARRY_WITH_CERTIFICATE_DETAILS=OFF"
PACKAGECONFIG[certificate-ends] = "-DTARRY_WITH_CERTIFICATE_ENDS=ON,-DTARRY_WITH_CERTIFICATE_ENDS=OFF"
PACKAGECONFIG[check] = "-DTARRY_WITH_CHECK=ON,-DTARRY_WITH_CHECK=OFF"
PACKAGECONFIG[deadband] = "-DTARRY_WITH_DEADBAND=ON,-DTARRY_WITH_DEADBAND=OFF"
PACKAGECONFIG[duplicate-id-check] = "-DTARRY_WITH_DUPLICATE_ID_CHECK=ON,-DTARRY_WITH_DUPLICATE_ID_CHECK=OFF"
PACKAGECONFIG[express-channel] = "-DTARRY_WITH_EXPRESS_CHANNEL=ON,-DTARRY_WITH_EXPRESS_CHANNEL=OFF"
PACKAGECONFIG[formats] = "-DTARRY_WITH_FORMATS=ON,-DTARRY_WITH_FORMATS=OFF"
PACKAGECONFIG[groups] = "-DTARRY_WITH_GROUPS=ON,-DTARRY_WITH_GROUPS=OFF"
PACKAGECONFIG[gzip] = "-DTARRY_WITH_GZIP=ON,-DTARRY_WITH_GZIP=OFF,zlib"
PACKAGECONFIG[key-screen] = "-DTARRY_WITH_KEY_SCREEN=ON,-DTARRY_WITH_KEY_SCREEN=OFF"
PACKAGECONFIG[last-good] = "-DTARRY_WITH_LAST_GOOD=ON,-DTARRY_WITH_LAST_GOOD=OFF"
PACKAGECONFIG[list] = "-DTARRY_WITH_LIST=ON,-DTARRY_WITH_LIST=OFF"
PACKAGECONFIG[listen] = "-DTARRY_WITH_LISTEN=ON,-DTARRY_WITH_LISTEN=OFF"
PACKAGECONFIG[locks] = "-DTARRY_WITH_LOCKS=ON,-DTARRY_WITH_LOCKS=OFF"
PACKAGECONFIG[metrics] = "-DTARRY_WITH_METRICS=ON,-DTARRY_WITH_METRICS=OFF"
PACKAGECONFIG[more-curves] = "-DTARRY_WITH_MORE_CURVES=ON,-DTARRY_WITH_MORE_CURVES=OFF"
PACKAGECONFIG[more-schemes] = "-DTARRY_WITH_MORE_SCHEMES=ON,-DTARRY_WITH_MORE_SCHEMES=OFF"
PACKAGECONFIG[office] = "-DTARRY_WITH_OFFICE=ON,-DTARRY_WITH_OFFICE=OFF"
PACKAGECONFIG[preallocation] = "-DTARRY_WITH_PREALLOCATION=ON,-DTARRY_WITH_PREALLOCATION=OFF"
PACKAGECONFIG[proxy] = "-DTARRY_WITH_PROXY=ON,-DTARRY_WITH_PROXY=OFF"
PACKAGECONFIG[push] = "-DTARRY_WITH_PUSH=ON,-DTARRY_WITH_PUSH=OFF"
PACKAGECONFIG[recurring] = "-DTARRY_WITH_RECURRING=ON,-DTARRY_WITH_RECURRING=OFF"
PACKAGECONFIG[reload-command] = "-DTARRY_WITH_RELOAD_COMMAND=ON,-DTARRY_WITH_RELOAD_COMMAND=OFF"
PACKAGECONFIG[retry-limits] = "-DTARRY_WITH_RETRY_LIMITS=ON,-DTARRY_WITH_RETRY_LIMITS=OFF"
PACKAGECONFIG[rsa] = "-DTARRY_WITH_RSA=ON,-DTARRY_WITH_RSA=OFF"
PACKAGECONFIG[schedules] = "-DTARRY_WITH_SCHEDULES=ON,-DTARRY_WITH_SCHEDULES=OFF"
PACKAGECONFIG[setup] = "-DTARRY_WITH_SETUP=ON,-DTARRY_WITH_SETUP=OFF"
PACKAGECONFIG[skip-ladder] = "-DTARRY_WITH_SKIP_LADDER=ON,-DTARRY_WITH_SKIP_LADDER=OFF"
PACKAGECONFIG[small-ladders] = "-DTARRY_WITH_SMALL_LADDERS=ON,-DTARRY_WITH_SMALL_LADDERS=OFF"
PACKAGECONFIG[speed-tables] = "-DTARRY_WITH_SPEED_TABLES=ON,-DTARRY_WITH_SPEED_TABLES=OFF"
PACKAGECONFIG[streams] = "-DTARRY_WITH_STREAMS=ON,-DTARRY_WITH_STREAMS=OFF"
PACKAGECONFIG[stuck-commands] = "-DTARRY_WITH_STUCK_COMMANDS=ON,-DTARRY_WITH_STUCK_COMMANDS=OFF"
PACKAGECONFIG[stuck-messages] = "-DTARRY_WITH_STUCK_MESSAGES=ON,-DTARRY_WITH_STUCK_MESSAGES=OFF"
PACKAGECONFIG[tls-1-2] = "-DTARRY_WITH_TLS_1_2=ON,-DTARRY_WITH_TLS_1_2=OFF"
PACKAGECONFIG[upload-times] = "-DTARRY_WITH_UPLOAD_TIMES=ON,-DTARRY_WITH_UPLOAD_TIMES=OFF"
PACKAGECONFIG[wildcards] = "-DTARRY_WITH_WILDCARDS=ON,-DTARRY_WITH_WILDCARDS=OFF"

# The build type None leaves optimising and stripping to the distribution.
EXTRA_OECMAKE = "\
    -DCMAKE_BUILD_TYPE=None \
    -DFETCHCONTENT_FULLY_DISCONNECTED=ON \
    -DFETCHCONTENT_SOURCE_DIR_RABBITMQ=${S}/${RABBITMQ_C} \
    -DTARRY_STATE_DIR=${TARRY_STATE_DIR} \
    -DTARRY_SYSTEM_MBEDTLS=ON \
    -DTARRY_SYSTEM_ZLIB=ON \
"

python () {
    # PV comes from this file, so BitBake must parse the recipe again when the file changes.
    bb.parse.mark_dependency(d, d.expand("${TARRY_CHECKOUT}/CMakeLists.txt"))

    # CMake would refuse Mbed TLS 2.28 too, but only after the whole toolchain has been built.
    version = d.getVar("PREFERRED_VERSION_mbedtls") or ""
    if version.startswith("2"):
        raise bb.parse.SkipRecipe("it needs Mbed TLS 3.6, but PREFERRED_VERSION_mbedtls is " + version)
}

do_install:append() {
    # useradd makes the user, and the unit belongs wherever the distribution keeps its units.
    rm -r ${D}${prefix}/lib/sysusers.d ${D}${prefix}/lib/systemd
    rmdir --ignore-fail-on-non-empty ${D}${prefix}/lib
    if ${@bb.utils.contains('DISTRO_FEATURES', 'systemd', 'true', 'false', d)}; then
        install -D -m 0644 ${B}/tarry.service ${D}${systemd_system_unitdir}/tarry.service
    fi
    if ${@bb.utils.contains('DISTRO_FEATURES', 'sysvinit', 'true', 'false', d)}; then
        install -D -m 0755 ${D}${datadir}/tarry/S90tarry ${D}${INIT_D_DIR}/tarry
    fi

    # Yocto writes its own bill of materials, and this one changes with the build folder's path.
    rm ${D}${docdir}/tarry/tarry.spdx.json
}

USERADD_PACKAGES = "${PN}"
GROUPADD_PARAM:${PN} = "--system tarry"
USERADD_PARAM:${PN} = "\
    --system --gid tarry --home-dir ${TARRY_STATE_DIR} --no-create-home \
    --shell ${base_sbindir}/nologin tarry \
"

SYSTEMD_SERVICE:${PN} = "tarry.service"
INITSCRIPT_NAME = "tarry"
INITSCRIPT_PARAMS = "defaults 90 10"

CONFFILES:${PN} = "${sysconfdir}/tarry/tarry.conf"

RRECOMMENDS:${PN} += "ca-certificates"
# The C library is only static, so an SDK needs it wherever it has the header.
RRECOMMENDS:${PN}-dev += "${PN}-staticdev"

# Yocto distrusts the archives that GitHub generates. If this one ever changes, its hash fails.
INSANE_SKIP += "src-uri-bad"

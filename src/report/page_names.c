/* The names of jobs, devices and links on the page. */
#include "fabric/cabling/cabling.h"
#include "report/page_data.h"

json_t *rw_name_data(const char *name) {
    char shown[RW_MESSAGE_BYTES] = "";
    rw_append(shown, sizeof shown, "%.500s", name);
    return rw_json_printable(shown);
}

static void append_pair(char name[RW_MESSAGE_BYTES], const rw_fabric *fabric, uint32_t device,
                        uint32_t other_device) {
    rw_name_buffer from, to;
    rw_append(name, RW_MESSAGE_BYTES, "%.500s \u2192 %.500s", rw_device_name(fabric, device, &from),
              rw_device_name(fabric, other_device, &to));
}

json_t *rw_pair_data(const rw_fabric *fabric, uint32_t device, uint32_t other_device) {
    char name[RW_MESSAGE_BYTES] = "";
    append_pair(name, fabric, device, other_device);
    return rw_json_printable(name);
}

json_t *rw_link_name_data(const rw_fabric *fabric, uint32_t port) {
    uint32_t device = fabric->ports[port].device, peer = rw_peer_device(fabric, port);
    uint32_t parallel = 0, number = 0;
    for (uint32_t p = fabric->first_port[device]; p < fabric->first_port[device + 1]; p++) {
        parallel += rw_peer_device(fabric, p) == peer;
        number = p == port ? parallel : number;
    }
    char name[RW_MESSAGE_BYTES] = "";
    append_pair(name, fabric, device, peer);
    if (parallel > 1 && fabric->cabling && *rw_cabled_port_name(fabric, port))
        rw_append(name, sizeof name, " (%s)", rw_cabled_port_name(fabric, port));
    else if (parallel > 1)
        rw_append(name, sizeof name, " #%u", number);
    return rw_json_printable(name);
}

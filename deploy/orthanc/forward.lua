-- Orthanc's auto-routing: everything but the results themselves goes to the listener.
function OnStoredInstance(instanceId, tags, metadata, origin)
  if origin["RemoteAet"] ~= "VCDR" then
    SendToModality(instanceId, "vcdr")
  end
end
